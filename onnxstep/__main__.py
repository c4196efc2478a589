"""`python -m onnxstep`"""

from onnxstep.cli.main import main

main()
