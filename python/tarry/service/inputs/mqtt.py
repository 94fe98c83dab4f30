"""Fixes from an MQTT broker, which is told that a message has come only once it is stored."""

import asyncio
import logging
import threading
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from tarry.errors import TarryError
from tarry.service.inputs.bodies import BodyReader
from tarry.service.inputs.fixes import NO_FIXES, Fixes
from tarry.service.inputs.phones import owntracks_track
from tarry.service.refusals import TooLarge
from tarry.service.retrying import Link, add_patiently
from tarry.service.settings import Broker, Settings
from tarry.service.writer import Writer

log = logging.getLogger("tarry")

# With this many waiting, it stops reading from the broker.
_MOST_WAITING = 1000


class Subscription:
    def __init__(self, broker: Broker, settings: Settings, writer: Writer) -> None:
        self._broker, self._settings, self._writer = broker, settings, writer
        self._reader, self.link = BodyReader(settings), Link("mqtt", broker.url)
        self._messages: asyncio.Queue[tuple[MQTTMessage, int]] = asyncio.Queue()
        self._room, self._is_stopping = threading.Semaphore(_MOST_WAITING), False
        self._connections = 0
        self.link.report |= {"error": "not connected yet", "refused": 0}

    async def prepare(self) -> None:
        self._loop, url = asyncio.get_running_loop(), urlsplit(self._broker.url)
        # Under the same name after a restart, it gets what the broker has kept for it.
        place = self._settings.mqtt.index(self._broker)
        name = self._broker.client_id or f"tarry{self._writer.ledger.notes['identity']}{place}"
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        try:
            if url.scheme == "mqtts":
                client.tls_set(self._broker.ca_file)
            # Unconnected, this only checks them.
            client.subscribe([(topic, 1) for topic in self._broker.topics])
        except (OSError, ValueError) as error:
            raise TarryError(f"check the topics and ca_file of mqtt ({error})") from error
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_connect_fail = lambda *_: self.link.fails("cannot connect")
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        client.reconnect_delay_set(1, 30)
        client.connect_async(
            str(url.hostname), url.port or (8883 if url.scheme == "mqtts" else 1883)
        )
        self._client = client

    async def run(self) -> None:
        self._client.loop_start()
        try:
            while True:
                await self._store_some()
        finally:
            self._is_stopping = True
            self._room.release(_MOST_WAITING)
            self._client.disconnect()
            await asyncio.to_thread(self._client.loop_stop)

    async def _store_some(self) -> None:
        waiting = [await self._messages.get()]
        waiting += [self._messages.get_nowait() for _ in range(self._messages.qsize())]
        found = await asyncio.to_thread(lambda: [self._read(message) for message, _ in waiting])
        adding = (add_patiently(self._writer, fixes) for fixes in found)
        for (message, _), error in zip(
            waiting, await asyncio.gather(*adding, return_exceptions=True), strict=True
        ):
            if error is not None:
                self._refuse(message, error)
        for message, connection in waiting:
            # On a later connection its number may be another's, and the broker sends it again.
            if connection == self._connections:
                self._client.ack(message.mid, message.qos)
        self._room.release(len(waiting))

    def _read(self, message: MQTTMessage) -> Fixes:
        most, body = self._settings.limits.body_bytes, bytes(message.payload)
        try:
            if len(body) > most:
                raise TooLarge(f"it is over the limit of {most:,} bytes")
            # A topic that was subscribed to by its whole name may be shared by many devices.
            is_shared = message.topic in self._broker.topics
            named = owntracks_track(message.topic)
            track = None if is_shared and named == message.topic else named
            reading = replace(self._settings.input, track_id=track)
            return self._reader.body(body, reading) if body else NO_FIXES
        except Exception as error:
            self._refuse(message, error)
            return NO_FIXES

    def _refuse(self, message: MQTTMessage, error: BaseException) -> None:
        """One that can never be taken is counted and let go, or it would block all the rest."""
        log.warning("a message on %r was refused: %s", message.topic, error)
        self.link.report["refused"] += 1

    # These run on the client's own thread.

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self.link.fails(f"the broker refused: {reason}")
        else:
            client.subscribe([(topic, 1) for topic in self._broker.topics])

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            self.link.fails("the broker refused a topic")
        else:
            self.link.works()

    def _on_disconnect(self, *_: Any) -> None:
        self._connections += 1
        if not self._is_stopping and self.link.report["error"] is None:
            self.link.fails("the connection was lost")

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if not self._is_stopping:
            self._room.acquire()
            self._loop.call_soon_threadsafe(self._messages.put_nowait, (message, self._connections))
