from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QLabel

from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.ui.navigation import Page
from support.pictures import noise, saved, sign


def paste(user, image):
    before = len(user.session.chat.draft.images)
    QApplication.clipboard().setImage(QImage.fromData(saved(image)))
    user.chat.composer.box.setFocus()
    user.press("Ctrl+V")
    user.until(lambda: len(user.session.chat.draft.images) > before)


def test_clicks_alone_fetch_a_model_that_reads_a_pasted_picture(real_hub, launch):
    user = launch()
    user.click("Browse models")
    discover = user.window.pages[Page.MODELS].discover
    user.click("Images")

    def offering():
        return [card for card in discover.cards if any("SmolVLM" in one.text() for one in card.findChildren(QLabel))]

    user.until(offering)
    user.settle()
    (card,) = offering()
    user.click("Download", card)
    user.until(lambda: user.state.library.chat_models)
    user.click("Chat", card)
    user.until(lambda: user.app.scheduler.latest)
    user.session.set_options(ChatOptions(sampling=Sampling(0), max_tokens=12))
    paste(user, sign("BAKERY"))
    assert "bakery" in user.ask("What does the sign say?").lower()


def test_a_model_that_cannot_see_says_so_before_send_and_offers_one_that_can(tiny, seer, settings, launch):
    settings.set(folders=(str(tiny), str(seer.parent)), last_model=tiny.stem)
    user = launch()
    user.session.set_options(ChatOptions(sampling=Sampling(0), max_tokens=4))
    paste(user, noise(1))
    paste(user, noise(2, (64, 64)))
    user.until_seen("cannot see images, so it will get only their text")
    user.click(user.chat.composer.no_vision_notice.offer.text())
    user.until(lambda: all("tokens" in size.text() for size in user.chat.composer.attachments.sizes))
    assert not user.sees("cannot see images")
    user.send("What are these?")
    user.until_answered()
    assert user.texts[0] == "What are these?"

    user = launch()
    user.until(lambda: len(user.buttons("Open Pasted image")) == 2)
    user.click("Open Pasted image")
    user.until(lambda: user.dialog)


def test_a_bad_picture_is_named_and_the_draft_stays_over_a_restart(user, launch, tmp_path):
    user.chat.composer.box.insertPlainText("Look at these")
    paste(user, sign("OPEN"))
    (cut := tmp_path / "cut.jpg").write_bytes(saved(noise(1), "JPEG")[:900])
    user.chat.composer.attachments.take_file(cut)
    user.until_seen("cut.jpg is cut off")
    draft = user.session.chat.draft
    assert (draft.text, len(draft.images)) == ("Look at these", 1)

    user = launch()
    user.until(lambda: user.session.chat.draft == draft)
    user.click("Remove Pasted image")
    assert user.session.chat.draft.images == ()
