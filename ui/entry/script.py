"""What `onnxstep app` has Streamlit run.

It has a folder to itself: Streamlit imports from a script's folder, and looks for `pages/` there.
"""

from ui.shell import main

main()
