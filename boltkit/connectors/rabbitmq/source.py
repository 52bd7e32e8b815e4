"""`rabbitmq` as a spout: the messages of one queue."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from boltkit.connectors.queues.spout import MOST_BYTES, MOST_MESSAGES, Delivery, QueueOptions, QueueSpout, Received
from boltkit.connectors.rabbitmq.client import PIKA, Client, Name

if TYPE_CHECKING:
    from pika.channel import Channel

_FIRST_PREFETCH = 20  # until it has seen how large the messages are
_POLL_S = 5  # the messages that were counted may have expired, or gone to another reader


class RabbitSourceOptions(QueueOptions):
    queue: Name = Field(min_length=1, description="The queue to read. It must exist.")
    metadata: list[Literal["exchange", "routing_key", "message_id", "correlation_id", "timestamp", "headers"]] = Field(
        [], description="The parts of each message to add to its records, as fields."
    )


class RabbitSpout(QueueSpout):
    """It is a consumer only during a poll, so a process that has lost its task holds no messages back."""

    Options = RabbitSourceOptions
    options: RabbitSourceOptions

    packages = (PIKA,)

    def open(self) -> None:
        super().open()
        self._client = Client(self.options, f"The queue {self.options.queue!r} cannot be read")
        self._prefetch = _FIRST_PREFETCH

    def close(self) -> None:
        self._client.close()

    def receive(self) -> Received:
        return self._client.run(self._receive)

    def _receive(self, channel: "Channel") -> Received:
        """It asks for no more than it expects to take, since a quorum queue counts each return against the message."""
        client, queue = self._client, self.options.queue
        deliveries, surplus, last_tag, size = list[Delivery](), list[int](), 0, 0

        def take(_: object, method: Any, properties: Any, body: bytes) -> None:
            nonlocal last_tag, size
            if size >= MOST_BYTES:  # they have grown since the last poll
                surplus.append(method.delivery_tag)
                return
            deliveries.append(self._delivery(method, properties, body))
            last_tag, size = method.delivery_tag, size + len(body)

        ready = client.ask(channel.queue_declare, queue, passive=True).message_count
        if wanted := min(ready, self._prefetch):
            client.ask(channel.basic_qos, prefetch_count=wanted)
            consumer = client.ask(channel.basic_consume, queue, take).consumer_tag
            client.wait(lambda: len(deliveries) >= wanted or size >= MOST_BYTES, _POLL_S)
            if consumer in channel.consumer_tags:  # else the queue has just been deleted
                client.ask(channel.basic_cancel, consumer)
        for tag in surplus:
            channel.basic_reject(tag, requeue=True)
        if deliveries:
            self._prefetch = max(1, min(MOST_MESSAGES, MOST_BYTES * len(deliveries) // (2 * size + 1)))
        return Received(deliveries, partial(client.acknowledge, channel, last_tag), 0 < len(deliveries) < ready)

    def _delivery(self, method: Any, properties: Any, body: bytes) -> Delivery:
        metadata: dict[str, object] = {name: _part(name, method, properties) for name in self.options.metadata}
        refusal = getattr(properties, "refusal", None)  # of `connection.UnreadableProperties`
        return Delivery(properties.message_id, method.routing_key, body, metadata, refusal)


def _part(name: str, method: Any, properties: Any) -> Any:
    if name == "headers":
        return _plain(properties.headers or {})
    return getattr(method if name in ("exchange", "routing_key") else properties, name)


def _plain(value: Any) -> Any:
    """pika gives a 64-bit number as a subclass of int, which no tuple can hold."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value
