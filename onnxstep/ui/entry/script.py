"""What `onnxstep app` has Streamlit run.

It has a folder to itself, because Streamlit imports from a script's folder.
"""

import streamlit as st

from onnxstep.ui.app import server
from onnxstep.ui.app.shell import main

app = st.App(main, routes=server.routes(), middleware=server.middleware(), lifespan=server.lifespan)
