from tests.helpers.mail_server import mail_server
from tests.helpers.stores import history, postgresql, url

__all__ = ["history", "mail_server", "postgresql", "url"]
