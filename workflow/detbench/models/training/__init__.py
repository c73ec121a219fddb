"""Trains a model in the workflow, by its family's trainer or the user's own command."""
