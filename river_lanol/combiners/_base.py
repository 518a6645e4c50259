"""What all combiners share."""

from river_lanol._core.saving import Saved


class Combiner(Saved):
    """A rule that mixes the forecasts of experts."""

    @property
    def _is_exact(self) -> bool:
        """Whether the scale of the losses was given, which makes this the paper's rule."""
        return False

    def _path_scalars(self, classifying: bool) -> dict[str, float]:
        """Return the scalars of a `Mixer` that applies this rule along a net's path."""
        raise ValueError(
            f"{type(self).__name__} cannot weigh sleeping experts, so it cannot mix the balls on "
            "a net's path or the members of a classifier. Use FixedShare() or another combiner."
        )
