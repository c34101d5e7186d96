<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.inglenook.Inglenook</id>
  <name>Inglenook</name>
  <summary>Chat with language models on your own computer</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      Inglenook finds the model and quantization that fit this computer, downloads it, and chats offline. It shows
      memory and speed before the download, and measured beside predicted after it.
    </p>
  </description>
  <launchable type="desktop-id">app.inglenook.Inglenook.desktop</launchable>
  <provides>
    <binary>inglenook</binary>
    <mediatype>application/x-gguf</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
