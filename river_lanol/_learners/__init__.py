"""The learners, as users meet them: the forests, and the paper's single net."""
