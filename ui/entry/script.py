"""What `onnxstep app` has Streamlit run.

It has a folder to itself, because Streamlit imports from a script's folder.
"""

import streamlit as st

from ui.app import server
from ui.app.shell import main

app = st.App(main, routes=server.routes(), middleware=server.middleware(), lifespan=server.lifespan)
