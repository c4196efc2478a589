"""Every limit in one place. docs/limits.md explains them."""

MAX_FILE_BYTES = 2**31 - 1  # protobuf's own; larger models keep their weights as external data
MAX_TEXT_BYTES = 64 * 2**20
MAX_NODES = 500_000
MAX_NESTING = 24
MIN_OPSET = 7
MAX_TRACE_WEIGHT_BYTES = 700 * 2**20  # as text they stay under the 1 GB of an upload

MAX_PATTERN_CHARS = 4_000
MAX_PATTERN_DEPTH = 30
MAX_MATCH_TRIES = 20_000
MAX_SIBLINGS = 256

MAX_GROWTH_BYTES = 4_096
GROWTH_SHARE = 200  # or this part of the model's weights, if that is more
MIN_STEP_LIMIT = 1_000
STEPS_PER_NODE = 20

MAX_INPUT_BYTES = 2**30
MAX_COPIED_WEIGHT_BYTES = 2**30  # beyond, a run is matched and checked in one process
ACTIVATION_BYTES = 256 * 2**20  # and as many again for the results of large products
DIFF_ACTIVATION_BYTES = 2**30  # a comparison goes through the model three times
TOOL_SECONDS = 600.0
COMMAND_SECONDS = 120.0  # for one call of `reduce --while`
ADVICE_SECONDS = 10.0  # for a diagnosis to find sizes that run
STEP_SECONDS = 20.0
MODEL_SECONDS = 20.0
SECONDS_PER_GIGABYTE = 120.0
RULE_SECONDS = 10  # for a user's rule at one place
RULE_SECONDS_PER_GB = 60  # of the model's weights
PROOF_SECONDS = 20.0  # for the solver, on one rule
RULE_FILE_SECONDS = 20
