"""What the first pages of a large study need, stored when it is fitted."""
