"""The command line. Each file but main.py and the shared ones is one command."""
