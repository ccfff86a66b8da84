from tests.support.mail_server import mail_server
from tests.support.stores import history, postgresql, url

__all__ = ["history", "mail_server", "postgresql", "url"]
