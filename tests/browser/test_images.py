"""Images attached on the page reach the agent, and show in the transcript."""

from playwright.sync_api import expect

from tests.support.images import SEEING, png
from tests.support.waiting import until

PASTE = """(box, bytes) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.png", { type: "image/png" }));
  box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def chosen(name, data):
    return {"name": name, "mimeType": "image/png", "buffer": data}


def test_images_are_chosen_pasted_removed_made_to_fit_and_shown(site):
    site.agent.vary(capabilities=SEEING)
    key, page = site.start("say hi"), site.paired()
    page.goto(f"{site.served.origin}/sessions/{key}")
    files = [chosen("huge.png", png(1400)), chosen("wrong.png", png()), chosen("junk.png", b"no")]
    page.get_by_label("Attach images").set_input_files(files)
    expect(page.get_by_text("junk.png is not an image")).to_be_visible()
    page.get_by_label("Prompt").evaluate(PASTE, list(png(seed=1)))
    page.get_by_role("button", name="Remove wrong.png").press("Enter")
    page.get_by_label("Prompt").press("Control+Enter")
    (kind, _), pasted = until(lambda: site.agent.images()[1:])[0]
    assert (kind, pasted) == ("image/jpeg", ("image/png", png(seed=1)))
    expect(page.get_by_role("button", name="Remove")).to_have_count(0)
    expect(shown := page.get_by_alt_text("pasted.png")).to_have_js_property("naturalWidth", 16)
    assert site.served.stranger().get(shown.get_attribute("src")).status == 403


def test_a_refused_image_stays_attached(site):
    key, page = site.start("say hi"), site.paired()
    page.goto(f"{site.served.origin}/sessions/{key}")
    page.get_by_label("Attach images").set_input_files(chosen("a.png", png()))
    page.get_by_label("Prompt").press("Control+Enter")
    expect(page.get_by_text("takes no images")).to_be_visible()
    expect(page.get_by_role("button", name="Remove a.png")).to_be_visible()
