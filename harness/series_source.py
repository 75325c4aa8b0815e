"""A stand-in for Prometheus that computes its samples, for sizes and times that a real one cannot be given quickly."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from loadvane.prometheus.client import Point, PrometheusError, Series

DAY = 86_400


class SeriesSource:
    """Every query gives `count` shares with a daily cycle. With `lifetime`, each is replaced after so many seconds."""

    def __init__(self, count, lifetime=None):
        self.count, self.lifetime, self.error = count, lifetime, ""
        self.requests = []  # (start, end, samples)

    def values(self, numbers, times):
        """[series, time]. The same in every request."""
        numbers, times = np.asarray(numbers)[:, None], np.asarray(times).astype(np.int64)
        noise = ((numbers * 7919 + times // 60) ** 2 % 1009 * 613 % 1009) / 1009
        return (0.2 + numbers % 50 / 100 + 0.15 * np.sin(2 * np.pi * (times % DAY) / DAY + numbers) + noise / 20).round(
            4
        )

    def labels(self, number):
        host = f"10.0.{number // 1000}.{number // 4 % 250}:9100"
        return {
            "cluster": "eu-west",
            "job": "node",
            "instance": host,
            "mountpoint": f"/srv/data{number}",
            "fstype": "ext4",
        }

    def times(self, start, end, step):
        if self.error:
            raise PrometheusError(self.error)
        times = np.arange(start, end + 1, step, dtype=float)
        self.requests.append((start, end, self.count * len(times)))
        return times

    def instant(self, query, at):
        return [Point(one.labels, one.values[0]) for one in self.range(query, at, at, 60)]

    def range(self, query, start, end, step):
        times, found = self.times(start, end, step), []
        for number, values in enumerate(self.values(np.arange(self.count), times)):
            lives = (times / self.lifetime + number / self.count).astype(int) if self.lifetime else 0 * times
            for life in np.unique(lives):
                labels = self.labels(number) | ({"life": str(life)} if self.lifetime else {})
                found.append(Series(labels, times[lives == life], values[lives == life]))
        return found


class SeriesServer(ThreadingHTTPServer):
    """Serves a source without a `lifetime` by the query API, on loopback."""

    def __init__(self, source):
        super().__init__(("127.0.0.1", 0), _RangeHandler)
        self.source, self.url = source, f"http://127.0.0.1:{self.server_port}"
        self.heads = [b'{"metric":%b,"values":[' % json.dumps(source.labels(n)).encode() for n in range(source.count)]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _RangeHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        source, asked = self.server.source, dict(parse_qsl(urlsplit(self.path).query))
        instant = asked.get("time")
        times = source.times(*(float(asked.get(name, instant)) for name in ("start", "end", "step")))
        pattern = np.frombuffer(b"".join(b'[%d,"0.0000"],' % at for at in times), np.uint8).reshape(len(times), -1)
        text = np.tile(pattern, (source.count, 1, 1))
        digits = np.rint(source.values(np.arange(source.count), times) * 1e4).astype(np.int32)
        for place in range(4):
            text[..., -4 - place] += (digits // 10**place % 10).astype(np.uint8)
        result = b",".join(head + row.tobytes()[:-1] + b"]}" for head, row in zip(self.server.heads, text, strict=True))
        if instant:
            result = result.replace(b'"values":[', b'"value":').replace(b"]]}", b"]}")
        body = b'{"status":"success","data":{"result":[%b]}}' % result
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
