"""Whether bench's client keeps up with 64 streams at 5,000 tokens a second in all, on one core.

A second process sends each token as its own chunk, shaped like llama.cpp's and stamped with the time of sending.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import socket
import statistics
import sys
import time

from qwenstack.measure.client import Client
from qwenstack.measure.prose import user

STREAMS = 64
TARGET_RATE = 5000


def pin_to_core(position: int) -> None:
    if sys.platform == "linux":
        os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[position]})


def event(choices: list[object], **more: object) -> bytes:
    about = {"created": 1, "id": "chatcmpl-" + "x" * 32, "model": "qwen3.6-35b-a3b", "object": "chat.completion.chunk"}
    return f"data: {json.dumps({'choices': choices} | about | more)}\n\n".encode()


def serve(listener: socket.socket, tokens: int, interval: float) -> None:
    pin_to_core(0)
    token = event([{"index": 0, "finish_reason": None, "delta": {"content": "%.6f "}}])
    end = event([{"delta": {}, "finish_reason": "length"}], usage={"prompt_tokens": 1, "completion_tokens": tokens})

    async def stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b'"stream": true}')
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        began = time.monotonic()
        for number in range(tokens):
            await asyncio.sleep(began + number * interval - time.monotonic())
            data = token % time.monotonic() + (end if number == tokens - 1 else b"")
            writer.write(b"%x\r\n%s\r\n" % (len(data), data))
        writer.write(b"0\r\n\r\n")
        await reader.read()
        writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(stream, sock=listener)).serve_forever()

    asyncio.run(forever())


async def receive(port: int, rate: int) -> bool:
    delays: list[float] = []
    async with Client(f"127.0.0.1:{port}", "model") as client:
        began, cpu = time.monotonic(), time.process_time()
        replies = await asyncio.gather(
            *(
                client.chat([user("Go.")], on_text=lambda sent, _: delays.append(time.monotonic() - float(sent)))
                for _ in range(STREAMS)
            )
        )
        load = (time.process_time() - cpu) / (time.monotonic() - began)
    measured = sum(reply.tokens_per_second or 0 for reply in replies)
    cuts = statistics.quantiles(delays, n=100)
    print(f"{STREAMS} streams, {len(delays)} of {sum(reply.completion_tokens for reply in replies)} tokens received")
    print(f"sent at {rate} t/s, measured as {measured:.0f} t/s ({measured / rate - 1:+.2%}; target: within 1%)")
    print(
        f"delay from sending to handling: p50 {cuts[49] * 1e3:.1f} ms, p99 {cuts[98] * 1e3:.1f} ms (target: under 50)"
    )
    print(f"the client used {load:.0%} of its one core")
    return abs(measured / rate - 1) < 0.01 and cuts[98] < 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=TARGET_RATE)
    parser.add_argument("--seconds", type=int, default=10)
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0), backlog=2 * STREAMS)
    tokens = options.rate * options.seconds // STREAMS
    server = multiprocessing.Process(target=serve, args=(listener, tokens, STREAMS / options.rate), daemon=True)
    server.start()
    pin_to_core(-1)
    kept_up = asyncio.run(receive(listener.getsockname()[1], options.rate))
    sys.exit(0 if kept_up else "Target missed.")


if __name__ == "__main__":
    main()
