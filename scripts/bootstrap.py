"""Set up .venv, then open napari or run the tests. Needs only Python 3.11 or newer.

python scripts/bootstrap.py view [PATH]
python scripts/bootstrap.py test [PYTEST OPTIONS]
"""

import os
import shutil
import subprocess
import sys
import venv
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"
EXTRAS = {"view": "all", "test": "all,test,docs"}
QT_LIBRARIES = (
    "libgl1 libegl1 libopengl0 libgl1-mesa-dri libglx-mesa0 libdbus-1-3 libglib2.0-0 libfontconfig1 "
    "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 "
    "libxcb-image0 libxcb-randr0 libxcb-render-util0 fonts-dejavu-core"
)


def install_python_packages(extras: str) -> None:
    stamp = ENVIRONMENT / f"installed-{extras}"
    wanted = sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing into .venv, which takes a few minutes the first time.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    # Most of what is installed is never imported, so Python is left to compile what it needs.
    for packages in ([TORCH], ["--editable", f"{ROOT}[{extras}]"]):
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", *packages], check=True)
    stamp.write_text(wanted)


def install_system_packages(packages: list[str]) -> None:
    """On Debian and Ubuntu. Other systems are expected to have Qt's libraries already."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    installed = [
        line for line in subprocess.check_output(query, text=True).splitlines() if line.startswith("installed")
    ]
    present = set(" ".join(installed).replace(",", " ").split())
    if missing := [name for name in packages if name not in present]:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--yes", *missing], check=True)


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in EXTRAS or sys.version_info[:2] < (3, 11):
        sys.exit(__doc__)
    task, arguments = sys.argv[1], sys.argv[2:]
    needs_screen = task == "test" and sys.platform == "linux" and not os.environ.get("DISPLAY")
    install_system_packages(QT_LIBRARIES.split() + (["xvfb", "xauth"] if needs_screen else []))
    install_python_packages(EXTRAS[task])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile the libraries again
    if task == "view":
        return subprocess.call([PYTHON, "-m", "napari_adept", "view", *arguments])
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"] if needs_screen else []
    # Two processes share the cores, so a thread that has nothing to do must not spin.
    environment = {**os.environ, "OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.call([*screen, PYTHON, "-m", "pytest", "-n", "2", *arguments], cwd=ROOT, env=environment)


if __name__ == "__main__":
    sys.exit(main())
