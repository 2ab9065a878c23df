"""The programs that the demo, the tests and the benchmark run: from PATH, or else from conda-forge."""

import asyncio
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


class ToolchainError(Exception):
    """A program is not on PATH and could not be installed."""


@dataclass(frozen=True)
class _Tool:
    packages: tuple[str, ...]
    binaries: tuple[str, ...]
    folder: str = "bin"
    with_dependencies: bool = True


_TOOLS = {
    # pulumi-sdk-python depends on a conda Python, which would shadow the project's. Pulumi's binaries need nothing.
    "pulumi": _Tool(
        ("pulumi-core", "pulumi-sdk-python"), ("pulumi", "pulumi-language-python"), with_dependencies=False
    ),
    "kubernetes": _Tool(("kubernetes-server", "kubernetes-node", "etcd"), ("kube-apiserver", "kubelet", "etcd")),
    "opentofu": _Tool(("opentofu",), ("tofu",)),
    "terraform": _Tool(("terraform",), ("terraform",)),
    **{
        name: _Tool((name,), (), folder="plugins", with_dependencies=False)
        for name in ("terraform-provider-aws", "terraform-provider-kubernetes", "terraform-provider-local")
    },
    "helm": _Tool(("kubernetes-helm",), ("helm",)),
    "kustomize": _Tool(("kustomize",), ("kustomize",)),
    "uv": _Tool(("uv",), ("uv",)),
    # Its folder also holds a conda Python, so putting that folder on PATH shadows the project's.
    "poetry": _Tool(("poetry",), ("poetry",)),
    "newest-python": _Tool(("python=3.15",), ("python3.15",)),
    "shellcheck": _Tool(("shellcheck",), ("shellcheck",)),
    "actionlint": _Tool(("actionlint",), ("actionlint",)),
    "powershell": _Tool(("powershell",), ("pwsh",)),
}


def ensure(tool: str) -> Path:
    """The folder that holds a tool's binaries; for a Terraform provider, the one to give ``-plugin-dir``."""
    if tool not in _TOOLS:
        raise ToolchainError(f"Unknown tool {tool!r}. Choose from: {', '.join(_TOOLS)}.")
    return _on_path(_TOOLS[tool]) or install(tool)


def install(tool: str) -> Path:
    """Like `ensure`, but always conda-forge's build, whatever is on PATH."""
    wanted = _TOOLS[tool]
    try:
        prefix = _cache_dir() / "tools" / tool
        if not _is_complete(wanted, prefix):
            _install_once(tool, prefix)
    except ImportError as error:
        raise ToolchainError(
            f"{tool} is not on PATH, and installing it needs the sandbox extra: pip install 'pulumi-nodeclass[sandbox]'"
        ) from error
    except Exception as error:  # rattler's errors share no base class
        raise ToolchainError(
            f"{tool} is not on PATH and could not be installed from conda-forge: {error}\n"
            "Install it yourself, or check the network. Behind a TLS proxy, set SSL_CERT_FILE."
        ) from error
    return prefix / wanted.folder


def _cache_dir() -> Path:
    if override := os.environ.get("NODECLASS_CACHE_DIR"):
        return Path(override).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("pulumi-nodeclass")


def _on_path(tool: _Tool) -> Path | None:
    if not tool.binaries:
        return None
    return next((Path(folder).absolute() for folder in os.get_exec_path() if _holds(folder, tool)), None)


def _holds(folder: str | Path, tool: _Tool) -> bool:
    return all(shutil.which(binary, path=folder) for binary in tool.binaries)


def _is_complete(tool: _Tool, prefix: Path) -> bool:
    return (prefix / tool.folder).is_dir() and _holds(prefix / tool.folder, tool)


def _install_once(name: str, prefix: Path) -> None:
    from filelock import FileLock

    tool = _TOOLS[name]
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if _is_complete(tool, prefix):
            return
        print(f"Installing {name} from conda-forge into {prefix}", file=sys.stderr)
        staging = prefix.with_suffix(".partial")
        shutil.rmtree(staging, ignore_errors=True)
        try:
            # A thread of its own, since the caller may be inside an event loop already.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _download(tool, staging, prefix)).result()
            if not _is_complete(tool, staging):
                raise FileNotFoundError(f"the packages lack {', '.join(tool.binaries) or tool.folder}")
            shutil.rmtree(prefix, ignore_errors=True)
            staging.rename(prefix)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


async def _download(tool: _Tool, staging: Path, prefix: Path) -> None:
    import rattler

    cache = _cache_dir()
    records = await rattler.solve(
        ["conda-forge"],
        tool.packages,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        [record for record in records if tool.with_dependencies or record.name.normalized in tool.packages],
        staging,
        cache_dir=cache / "packages",
        show_progress=False,
        # Packages embed their own location, which has to be the one they are renamed to.
        alternative_target_prefix=prefix,
    )
