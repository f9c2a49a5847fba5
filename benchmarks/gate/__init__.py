"""What the gate and the early stop of `single` promise, in simulated campaigns."""
