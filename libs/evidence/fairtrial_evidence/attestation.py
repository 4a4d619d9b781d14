"""An in-toto Statement about a set of files, in a DSSE envelope."""

import time
from collections.abc import Iterable, Mapping
from typing import Literal

import orjson

from fairtrial_formats.receipt import Statement
from fairtrial_formats.signed import Seal
from fairtrial_trust.certificates import Signer, check_chain
from fairtrial_trust.keys import Untrusted, check_signature, decode, encode, key_id

RECEIPT_ENVELOPE = "receipt.dsse.json"
JOB_ENVELOPE = "result.dsse.json"
PLAN_ENVELOPE = "plan.dsse.json"
_PAYLOAD_TYPE = "application/vnd.in-toto+json"
Scope = Literal["execution", "plan", "job"]


def _envelope(payload: bytes, public: bytes, signature: bytes) -> bytes:
    signatures = [{"keyid": key_id(public), "sig": encode(signature)}]
    fields = {"payloadType": _PAYLOAD_TYPE, "payload": encode(payload), "signatures": signatures}
    return orjson.dumps(fields) + b"\n"


def attest(
    signer: Signer, scope: Scope, digests: Mapping[str, str], seals: Iterable[Seal]
) -> bytes:
    predicate = {"signed_at": int(time.time()), "signer": signer.chain, "seals": list(seals)}
    statement = Statement.model_validate(
        {"subject": (), "predicateType": f"urn:fairtrial:{scope}:1", "predicate": predicate}
    )
    # A Job has three for each Trial, so they are written one by one, and never held as objects.
    subjects = bytearray()
    for name in sorted(digests):
        subject = {"name": name, "digest": {"sha256": digests[name].removeprefix("sha256:")}}
        subjects += orjson.dumps(subject) + b","
    listed = orjson.Fragment(b"[" + subjects[:-1] + b"]")
    payload = orjson.dumps(statement.model_dump(mode="json") | {"subject": listed})
    return _envelope(payload, signer.key.public, signer.key.sign(_PAYLOAD_TYPE, payload))


def open_attestation(content: bytes, root: bytes, scope: Scope, execution: str | None) -> Statement:
    """Raises `Untrusted`. With no `execution`, the signer may speak for any."""
    try:
        envelope = orjson.loads(content)
        payload, signature = decode(envelope["payload"]), decode(envelope["signatures"][0]["sig"])
        statement = Statement.model_validate_json(payload)
    except ValueError, LookupError, TypeError:
        raise Untrusted("it is not a signed statement that this version can read") from None
    chain, at = statement.predicate.signer, statement.predicate.signed_at
    execution = execution or chain.execution.execution or ""
    public = check_chain(root, chain, "orchestrator", execution, at)
    check_signature(public, _PAYLOAD_TYPE, payload, signature)
    if statement.predicateType != f"urn:fairtrial:{scope}:1":
        raise Untrusted(f"it is about something other than this {scope}")
    # Nothing signs the envelope itself, so it must be the very bytes that we would write.
    if content != _envelope(payload, public, signature):
        raise Untrusted("it was changed outside its signed part")
    return statement


def digests_in(statement: Statement) -> dict[str, str]:
    return {item.name: f"sha256:{item.digest['sha256']}" for item in statement.subject}
