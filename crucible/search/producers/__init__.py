"""Producers propose candidates: a command, a model, or a replay of earlier commits."""
