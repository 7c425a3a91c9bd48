"""A virtual machine that sees this one's files, has no network, and is paused without being told."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

_INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module; done
/busybox mkdir /host
share="/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose"
$share root /host
$share folder /host{folder}
/busybox mount -t proc proc /host/proc
/busybox mount -t sysfs sys /host/sys
/busybox mount -t devtmpfs dev /host/dev
/busybox ln -s /proc/self/fd /host/dev/fd
/busybox mkdir /host/dev/shm
/busybox mount -t tmpfs shm /host/dev/shm
/busybox date -s @{now}
PATH=/usr/bin:/bin HOME=/dev/shm TMPDIR=/dev/shm /busybox chroot /host sh -c {script}
/busybox sync
/busybox poweroff -f
"""


def unpacked_kernel():
    """Debian's kernel package, which `.ci/slow` unpacks."""
    folder = os.environ.get("GUEST_KERNEL")
    return Path(folder) if folder and shutil.which("qemu-system-x86_64") else None


def _initial_disk(kernel, release, folder, script):
    staging = folder / "disk"
    staging.mkdir()
    subprocess.run(["depmod", "-b", kernel, release], check=True)
    listing = ["modprobe", "-d", kernel, "-S", release, "--show-depends", "-a", "virtio_pci", "9pnet_virtio", "9p"]
    lines = subprocess.check_output(listing, text=True).splitlines()
    modules = dict.fromkeys(Path(line.split()[1]) for line in lines if line.startswith("insmod"))
    for file in (*modules, shutil.which("busybox")):
        shutil.copy(file, staging)
    names = " ".join(module.name for module in modules)
    init = staging / "init"
    init.write_text(_INIT.format(modules=names, folder=folder, now=int(time.time()), script=shlex.quote(script)))
    init.chmod(0o755)
    subprocess.run("ls | ./busybox cpio -o -H newc > ../disk.cpio", shell=True, cwd=staging, check=True)
    return folder / "disk.cpio"


def run_with_pauses(folder, script, seconds):
    """Run a shell script that may write to `folder`, and pause it for `seconds` at a time. Returns what it printed."""
    kernel = unpacked_kernel()
    (image,) = kernel.glob("boot/vmlinuz-*")
    disk = _initial_disk(kernel, image.name.removeprefix("vmlinuz-"), folder, script)
    console = folder / "console.txt"
    options = f"""
        -accel tcg -cpu max -smp 2 -m 4G -nodefaults -nic none -display none -no-reboot -serial file:{console}
        -kernel {image} -initrd {disk} -append 'console=ttyS0 quiet panic=-1 tsc=reliable mitigations=off'
        -virtfs local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap
        -virtfs local,path={folder},mount_tag=folder,security_model=none
    """
    machine = subprocess.Popen(["qemu-system-x86_64", *shlex.split(options)], stdin=subprocess.DEVNULL)
    gaps = random.Random(0)
    try:
        while machine.poll() is None:
            time.sleep(gaps.uniform(2, 6) * seconds)
            machine.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            machine.send_signal(signal.SIGCONT)
    finally:
        machine.kill()
        machine.wait()
    return console.read_text(errors="replace")
