"""The web server, its routes, and the frame around every page."""
