"""An evaluator that is a Python function, or an agent and a grader that are."""
