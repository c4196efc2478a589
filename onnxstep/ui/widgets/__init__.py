"""Things to put on a page. They know nothing of models or tabs."""
