"""Ask the Wyoming server for a transcript, as Home Assistant does. Usage: transcribe.py URI VOCAB FILE.wav"""

import asyncio
import sys
import wave

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import wav_to_chunks
from wyoming.client import AsyncClient


async def main(uri, vocab, path):
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(name=vocab).event())
        with wave.open(path) as wav:
            for part in wav_to_chunks(wav, 1024, start_event=True, stop_event=True):
                await client.write_event(part.event())
        while not Transcript.is_type((event := await client.read_event()).type):
            print(event.data["text"], file=sys.stderr)
        print(Transcript.from_event(event).text or "say again")


asyncio.run(main(*sys.argv[1:]))
