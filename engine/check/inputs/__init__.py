"""What a whole model is fed: the user's settings and files, and guesses for the rest."""
