"""What a new tab opens on: the link that was followed, the command line's model, or a sample."""

from engine import BadInput
from ui import address, source
from ui.options import options
from ui.running import Notice
from ui.session import Session

FIRST_SAMPLE = "resnet_block"


def new_session() -> Session:
    session = Session()
    session.file_rules = options().rule_files.rules
    try:
        sample, model = address.read("sample"), options().model
        if model and not sample:
            first = source.from_path(model)
        else:
            first = source.from_sample(sample or FIRST_SAMPLE)
        session.open(first.load(), first)
    except BadInput as error:
        first = source.from_sample(FIRST_SAMPLE)
        session.open(first.load(), first)
        session.notice = Notice("error", str(error))
    return session
