"""Layer 8: the side effects of each kind of step. `dispatch.execute_step` selects among them."""
