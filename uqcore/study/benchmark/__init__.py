"""Many studies at once: scores, their means, the published figures and the paper's claims."""
