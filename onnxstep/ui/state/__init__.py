"""What is open: each browser's list of models, their histories, and the tabs that show them."""
