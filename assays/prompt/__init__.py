"""A prompt, a model and a grader, with no code of the user's."""
