"""EC2 key pairs."""

import base64
import hashlib

from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from nodeclass_sandbox.services import filters
from nodeclass_sandbox.state import Key, State, digest
from nodeclass_sandbox.wire import AwsError, Call, Document

_FIELDS: dict[str, filters.Field[Key]] = {"key-name": lambda key: (key[2],), "key-pair-id": lambda key: (_id(key),)}


def made_up_public_key(key: Key) -> str:
    """The same on every run, so that manifests are too. Its bytes are a hash: nobody has the private half."""
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes.fromhex(digest(*key, length=64))
    return f"ssh-ed25519 {base64.b64encode(blob).decode()} {key[2]}"


def require_key_pair(state: State, call: Call, name: str) -> None:
    if (call.account, call.region, name) not in state.public_keys:
        raise AwsError("InvalidKeyPair.NotFound", f"The key pair '{name}' does not exist")


def describe_key_pairs(state: State, call: Call) -> Document:
    names, ids = call.params.get("KeyNames", []), call.params.get("KeyPairIds", [])
    keys = [key for key in state.public_keys if key[:2] == (call.account, call.region)]
    for name in names:
        require_key_pair(state, call, name)
    if unknown := set(ids) - set(map(_id, keys)):
        raise AwsError("InvalidKeyPair.NotFound", f"The key pair ID '{min(unknown)}' does not exist")
    if names or ids:
        keys = [key for key in keys if key[2] in names or _id(key) in ids]
    matches = filters.matcher(call, _FIELDS.get)
    return {"keySet": [_describe(state, call, key) for key in keys if matches(key)]}


def create_key_pair(state: State, call: Call) -> Document:
    private: ed25519.Ed25519PrivateKey | rsa.RSAPrivateKey
    if call.params.get("KeyType") == "ed25519":
        private, layout = ed25519.Ed25519PrivateKey.generate(), PrivateFormat.OpenSSH
    else:
        private, layout = rsa.generate_private_key(65537, 2048), PrivateFormat.TraditionalOpenSSL
    created = _store(state, call, private.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    return {**created, "keyMaterial": private.private_bytes(Encoding.PEM, layout, NoEncryption()).decode()}


def import_key_pair(state: State, call: Call) -> Document:
    return _store(state, call, base64.b64decode(call.params["PublicKeyMaterial"]))


def delete_key_pair(state: State, call: Call) -> Document:
    for key in [key for key in state.public_keys if key[:2] == (call.account, call.region)]:
        if key[2] == call.params.get("KeyName") or _id(key) == call.params.get("KeyPairId"):
            del state.public_keys[key]
    return {"return": True}


def _store(state: State, call: Call, material: bytes) -> Document:
    key = call.account, call.region, call.params["KeyName"]
    if key in state.public_keys:
        raise AwsError("InvalidKeyPair.Duplicate", "The keypair already exists")
    words = material.decode(errors="replace").split()
    if len(words) < 2 or words[0] not in ("ssh-rsa", "ssh-ed25519"):
        raise AwsError("InvalidKey.Format", "Key is not in valid OpenSSH public key format")
    state.public_keys[key] = f"{words[0]} {words[1]} {key[2]}"
    return _describe(state, call, key)


def _id(key: Key) -> str:
    return f"key-0{digest(*key)}"


def _describe(state: State, call: Call, key: Key) -> Document:
    public_key = state.public_keys[key]
    return {
        "keyPairId": _id(key),
        "keyName": key[2],
        "keyType": "ed25519" if public_key.startswith("ssh-ed25519") else "rsa",
        "keyFingerprint": base64.b64encode(hashlib.sha256(public_key.encode()).digest()).decode(),
        "tagSet": [],
        # Whether EC2 ends the line is not documented, so callers have to cope with the newline.
        "publicKey": public_key.rstrip("\n") + "\n" if call.params.get("IncludePublicKey") else None,
    }
