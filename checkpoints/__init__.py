"""The shipped agents, each a folder with its weights, settings and card, and the results of our experiments."""
