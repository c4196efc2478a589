"""`streamlit run app.py`, or `streamlit run app.py -- MODEL --rule-file F`."""

from ui.shell import main

main()
