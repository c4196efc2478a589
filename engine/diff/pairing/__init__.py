"""Which value of B stands for which value of A."""
