"""pika's connection, changed so that it drops no message."""

from typing import Any

from pika import BasicProperties, SelectConnection
from pika.frame import Header


class UnreadableProperties(BasicProperties):
    """It stands in for properties that pika could not decode, and has none of their values."""

    def __init__(self, why: str) -> None:
        super().__init__()
        self.refusal = f"Its headers cannot be read: {why}"


class Connection(SelectConnection):
    def _deliver_frame_to_channel(self, value: Any) -> None:
        """pika's channel would reject such a message for good, and tell no consumer."""
        if isinstance(value, Header) and value.decode_error:
            why = value.decode_error.args[0]
            value = Header(value.channel_number, value.body_size, UnreadableProperties(why))
        super()._deliver_frame_to_channel(value)
