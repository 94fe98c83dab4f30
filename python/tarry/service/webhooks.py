"""Posts events in order, and each until it is taken. The store remembers how far it has got."""

import hashlib
import hmac
from contextlib import suppress
from functools import partial

import httpx

from tarry.service import geojson
from tarry.service.events import Batch
from tarry.service.refusals import Gone, Unavailable
from tarry.service.retrying import Link
from tarry.service.settings import Webhook, may_use_proxy
from tarry.service.writer import Writer

_ANSWER_SECONDS = 15


class Sender:
    def __init__(self, hook: Webhook, writer: Writer) -> None:
        self._hook, self._writer, self.link = hook, writer, Link("webhook", hook.url)
        # The URL may be a secret.
        digest = hashlib.sha256(repr((hook.url, sorted(hook.pipelines))).encode()).hexdigest()
        self._key = f"webhook {digest[:32]}"

    async def prepare(self) -> None:
        """A new webhook begins with the next event."""
        self._after = int(self._writer.ledger.notes.get(self._key, self._writer.events.newest))
        await self._remember()

    async def run(self) -> None:
        async with httpx.AsyncClient(
            timeout=_ANSWER_SECONDS,
            headers=self._hook.headers,
            trust_env=may_use_proxy(self._hook.url),
        ) as client:
            while True:
                try:
                    batch = await self._writer.events.next(self._after, self._hook.pipelines)
                except Gone as error:
                    self.link.fails(error)
                    self._after = 0
                    continue
                except Unavailable:
                    await self.link.pause()
                    continue
                while not await self._is_taken(client, batch):
                    await self.link.pause()
                self._after = batch.last
                with suppress(Unavailable):
                    await self._remember()

    async def _remember(self) -> None:
        await self._writer.call(partial(self._writer.ledger.note, self._key, str(self._after)))
        self.link.report["delivered"] = self._after

    async def _is_taken(self, client: httpx.AsyncClient, batch: Batch) -> bool:
        body, headers = batch.to_json(), {"Content-Type": geojson.MEDIA_TYPE}
        if self._hook.secret is not None:
            digest = hmac.new(self._hook.secret.encode(), body, "sha256").hexdigest()
            headers["Tarry-Signature"] = f"sha256={digest}"
        try:
            async with client.stream(
                "POST", self._hook.url, content=body, headers=headers
            ) as answer:
                if answer.is_success:
                    self.link.works()
                    return True
                self.link.fails(f"it answered {answer.status_code}")
        except httpx.HTTPError as error:
            self.link.fails(error)
        return False
