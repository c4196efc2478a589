"""Tools around the rules: users' rule files, examples, the gallery and the reference page."""
