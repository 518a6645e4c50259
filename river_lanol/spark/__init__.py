"""One model for each key of a Spark stream, kept in Spark's state. It needs the extra `spark`."""

try:
    from river_lanol.spark._query import predict_learn
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"lanol.spark needs {error.name}. Install the extra river_lanol[spark].",
        name=error.name,
    ) from error

__all__ = ["predict_learn"]
