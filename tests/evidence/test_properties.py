"""Patches, chains, signatures and redaction, on generated input."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fairtrial_evidence.chain import RecordWriter, check_links, parse_steps
from fairtrial_formats.patches import apply, diff
from fairtrial_formats.records import Observed
from fairtrial_formats.values import dumps, loads
from fairtrial_trust.certificates import Identity, certify, check_seal
from fairtrial_trust.keys import Key, Untrusted, check_signature, seal_to
from fairtrial_trust.redaction import Redactor

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
ROOT, KEY = Key(), Key()
SIGNER = Identity(ROOT.public, KEY, certify(ROOT, "app-host", KEY.public, 3600)).signer("e")
values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 2**80, "", "a", ',\n "a": ', "{", "]"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text('a/~01"\\: \né', max_size=3), inner)
    ),
    max_leaves=12,
)


def canonical(value):
    return json.dumps(value, sort_keys=True)


@seeded
@given(values, values, values)
def test_patches_lead_from_one_snapshot_to_the_next_and_leave_the_old_alone(first, second, third):
    before = canonical(first)
    patch = loads(dumps([*diff(first, second), *diff(second, third)]))
    assert canonical(apply(first, patch)) == canonical(third)
    assert canonical(first) == before


def test_a_patch_names_only_what_changed():
    old = {"orders": {str(n): {"items": [n, {"paid": 1}]} for n in range(9)}, "log": [1, 2, 3]}
    new = loads(dumps(old))
    new["orders"]["4"]["items"][1]["paid"] = True
    new["log"].insert(1, [])
    assert list(diff(old, new)) == [
        {"op": "replace", "path": "/orders/4/items/1/paid", "value": True},
        {"op": "add", "path": "/log/1", "value": []},
    ]


@seeded
@given(st.lists(st.text(), min_size=1, max_size=5), st.data())
def test_a_record_reads_back_and_no_byte_of_it_can_change(tmp_path_factory, texts, data):
    path = tmp_path_factory.mktemp("chain") / "steps.jsonl"
    entries = [Observed(at=1, seat="s", observation=text) for text in texts]
    writer = RecordWriter(path)
    for entry in entries:
        writer.append(entry)
    seal, content = writer.seal(SIGNER), path.read_bytes()
    check_seal(ROOT.public, seal, "app-host", "e")
    check_links(content, seal)
    assert parse_steps(content) == entries
    changed = bytearray(content)
    changed[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(Untrusted):
        check_links(bytes(changed), seal)


@seeded
@given(st.text("ab 1"), st.binary(), st.text("ab 1"), st.binary())
def test_a_signature_holds_for_one_kind_and_payload(kind, payload, other_kind, other_payload):
    signature = KEY.sign(kind, payload)
    check_signature(KEY.public, kind, payload, signature)
    assume((kind, payload) != (other_kind, other_payload))
    with pytest.raises(Untrusted):
        check_signature(KEY.public, other_kind, other_payload, signature)


def test_what_is_sealed_to_one_key_opens_with_no_other():
    box = seal_to(KEY.public, b"the value")
    assert KEY.unseal(box) == b"the value"
    with pytest.raises(Untrusted):
        ROOT.unseal(box)


ENCODINGS = [
    lambda text: text,
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text, ensure_ascii=False),
    quote,
    quote_plus,
    lambda text: text.encode().hex(),
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
]


@pytest.mark.guarantee("secrets-are-redacted")
@seeded
@given(st.text(min_size=8, max_size=40), st.text(), st.text(), st.sampled_from(ENCODINGS))
def test_a_secret_is_found_inside_any_text_in_each_encoding(secret, before, after, encode):
    redacted = Redactor({"NAME": secret}).value({"k": [encode(before + secret + after)]})
    assert "[redacted:NAME]" in redacted["k"][0]
    assert secret not in redacted["k"][0]


def test_a_placeholder_key_is_not_redacted_from_ordinary_text():
    assert Redactor({"KEY": "EMPTY"}).text("The queue is EMPTY.") == "The queue is EMPTY."
