"""`streamlit run app.py`, or `streamlit run app.py -- MODEL --rule-file F`."""

import streamlit as st

from onnxstep.ui.app import server
from onnxstep.ui.app.shell import main

app = st.App(main, routes=server.routes(), middleware=server.middleware(), lifespan=server.lifespan)

if __name__ == "__main__":  # Streamlit's AppTest runs the file as a script
    main()
