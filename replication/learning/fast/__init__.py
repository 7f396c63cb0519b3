"""What only makes a model faster. With `engine=higher`, training uses none of it."""
