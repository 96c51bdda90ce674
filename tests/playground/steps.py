"""What a person does on the page."""

import subprocess

from tests.servers import ROOT, environment

EXAMPLES = ROOT / "app/playground/examples"
SALES = EXAMPLES / "sales.png"


def ask(page, question="Which?", mode="correct"):
    page.get_by_role("radio", name=mode).check()
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()


def send_file(page, how, name, data):
    """`how` is "drop" or "paste"."""
    send = """([how, name, bytes]) => {
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(bytes)], name, { type: "image/png" }));
        const Kind = how === "drop" ? DragEvent : ClipboardEvent;
        dispatchEvent(new Kind(how, { dataTransfer: files, clipboardData: files }));
    }"""
    page.evaluate(send, [how, name, list(data)])


def images_in(request):
    content = request["messages"][0]["content"]
    return [part["image_url"]["url"] for part in content if part["type"] == "image_url"]


def run(program, code, folder=None, **variables):
    options = {"cwd": folder, "env": environment(**variables), "text": True, "timeout": 120}
    return subprocess.check_output([program, "-c", code], **options)
