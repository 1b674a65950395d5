"""A small application: sessions that expire, a queue in a stream, and a rate limiter in Lua."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import redis

USERS, WEB_SERVERS, VISITS = 1000, 3, 200
LIMITER = """local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('EXPIRE', KEYS[1], 3600) end
return count
"""


@contextmanager
def busy(client, send=lambda client: client.get("a\r\n+b")):
    over = threading.Event()

    def work():
        while not over.wait(0.002):
            send(client)

    (worker := threading.Thread(target=work)).start()
    try:
        yield
    finally:
        over.set()
        worker.join()


class Application:
    def __init__(self, server):
        self._port = server.port
        self._limiter = server.script_load(LIMITER)
        server.xgroup_create("jobs", "workers", mkstream=True)
        with server.pipeline(transaction=False) as together:
            for user in range(0, USERS, 2):
                together.set(f"session:{user}", "s" * 100, ex=3600)
            together.execute()

    def _connect(self):
        return redis.Redis("127.0.0.1", self._port, protocol=2, driver_info=None)

    def _serve(self, seed):
        chance = random.Random(seed)
        with self._connect() as client:
            for visit in range(VISITS):
                user = chance.randrange(USERS)
                client.evalsha(self._limiter, 1, f"rate:{user}")
                if client.get(f"session:{user}") is None:
                    client.set(f"session:{user}", "s" * 100, ex=3600)
                if visit % 10 == 0:
                    client.xadd("jobs", {"user": user})

    def _work(self):
        with self._connect() as client:
            for _ in range(WEB_SERVERS * VISITS // 10):
                [(_, [(job, _)])] = client.xreadgroup("workers", "one", {"jobs": ">"}, count=1, block=60_000)
                client.xack("jobs", "workers", job)

    def run(self):
        with ThreadPoolExecutor(WEB_SERVERS + 1) as pool:
            for part in [pool.submit(self._work), *(pool.submit(self._serve, seed) for seed in range(WEB_SERVERS))]:
                part.result()
