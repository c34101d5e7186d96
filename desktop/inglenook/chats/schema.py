"""The database's format. `PRAGMA user_version` counts the steps applied; a released step never changes."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE chats (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            uid TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL,
            model TEXT NOT NULL,
            options TEXT NOT NULL,
            draft TEXT NOT NULL,
            pinned INTEGER NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            leaf_id INTEGER,
            deleted REAL
        )""",
        """CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat_id INTEGER NOT NULL,
            parent_id INTEGER,
            uid TEXT NOT NULL,
            chosen REAL NOT NULL DEFAULT 0,
            role TEXT NOT NULL,
            status TEXT NOT NULL,
            model TEXT NOT NULL,
            created REAL NOT NULL,
            stats TEXT NOT NULL,
            content TEXT NOT NULL,
            reasoning TEXT NOT NULL,
            attachments TEXT NOT NULL,
            UNIQUE (chat_id, uid)
        )""",
        # Its rowid is a message's id, or minus a chat's id for the title. chats/search.py makes its words.
        "CREATE VIRTUAL TABLE search USING fts5(words, tokenize=ascii, columnsize=0, prefix='1 2')",
    ),
)
