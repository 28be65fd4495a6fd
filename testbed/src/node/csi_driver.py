#!/usr/bin/python3
"""The node half of a CSI driver: csi_driver.py NAME SOCKET DISKS.

A volume is the folder DISKS/HANDLE, which is bind-mounted into the pod. It cannot be unmounted while DISKS/HANDLE.busy
exists. The calls and their field numbers are those of csi.proto in container-storage-interface/spec, and of
pkg/apis/pluginregistration/v1/api.proto in kubernetes/kubelet.
"""
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

NAME, SOCKET, DISKS = sys.argv[1], sys.argv[2], Path(sys.argv[3])


def encode(*texts: str) -> bytes:
    """A message whose fields, from the first on, are these short strings."""
    return b"".join(bytes([number * 8 + 2, len(text)]) + text.encode() for number, text in enumerate(texts, 1))


def take_number(data: bytearray) -> int:
    low = data.pop(0)
    return low if low < 128 else low - 128 + 128 * take_number(data)


def field(message: bytes, wanted: int) -> str:
    data = bytearray(message)
    while True:
        number, kind = divmod(take_number(data), 8)
        value = take_number(data)
        if number == wanted:
            return data[:value].decode()
        if kind == 2:
            del data[:value]


def publish(request: bytes) -> None:
    disk, target = DISKS / field(request, 1), Path(field(request, 4))
    target.mkdir(exist_ok=True)
    subprocess.run(["mount", "--bind", disk, target], check=True)


def unpublish(request: bytes, context: grpc.ServicerContext) -> None:
    handle, target = field(request, 1), Path(field(request, 2))
    if (DISKS / f"{handle}.busy").exists():
        context.abort(grpc.StatusCode.INTERNAL, "umount: target is busy")
    if target.exists():
        subprocess.run(["umount", target], check=False)
        target.rmdir()


class Handler(grpc.GenericRpcHandler):
    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler:
        method = details.method.rpartition("/")[2]

        def answer(request: bytes, context: grpc.ServicerContext) -> bytes:
            if method == "GetInfo":
                return encode("CSIPlugin", NAME, SOCKET, "1.0.0")
            if method == "NodeGetInfo":
                return encode("real")
            if method == "NodePublishVolume":
                publish(request)
            elif method == "NodeUnpublishVolume":
                unpublish(request, context)
            return b""

        return grpc.unary_unary_rpc_method_handler(answer)


server = grpc.server(ThreadPoolExecutor(), [Handler()])
server.add_insecure_port(f"unix:{SOCKET}")
server.start()
server.wait_for_termination()
