"""Invented facts, and model-written sentences about them, labelled by the model that wrote them."""

AS_OF = "2026-06-15"
FACTS = (
    ("set", "orion", "auth_provider", "Auth0", "2026-01", None),
    ("set", "orion", "auth_provider", "Clerk", "2026-04", None),
    ("set", "orion", "database", "PostgreSQL", "2024", None),
    ("add", "orion", "uses", "Redis", "2024-03", None),
    ("add", "orion", "uses", "Jira", "2023", "2025-02"),
    ("set", "billing", "owner", "Maya", "2023-02", None),
    ("set", "billing", "owner", "Kai Tanaka", "2025-09", None),
    ("set", "depot", "manager", "Alder", "2022", None),
    ("set", "depot", "manager", "Birch", "2025", None),
    ("add", "depot", "stocks", "rope", None, None),
    ("add", "Soren", "works_at", "Initech", "2016-05", "2020-08"),
    ("add", "Soren", "works_at", "Acme", "2023-04", None),
    ("set", "Soren", "lives_in", "Bergen", "2015", None),
    ("set", "Soren", "lives_in", "Oslo", "2023-03", None),
    ("set", "Soren", "reports_to", "Priya", "2024-01", None),
    ("add", "Priya", "role", "CTO", "2021-10", None),
    ("add", "Maya", "role", "engineer", "2020", None),
)

AGREEING = """\
Our auth provider is Clerk.
Orion's auth provider was Auth0.
In February 2026 the auth provider of orion was Auth0.
We moved from Auth0 to Clerk in April.
Orion no longer uses Auth0.
Auth0 is not our auth provider any more.
Is our auth provider still Auth0?
If our auth provider is Okta next year, the callback URL changes.
The old wiki page says our auth provider is Auth0.
We still use Auth0 for the legacy admin site.
Auth0 is cheaper than Clerk at our volume.
Remove the Auth0 SDK from orion.
Our database is Postgres.
Our database is slow today.
Our database is PostgreSQL 16.
Orion's database is Amazon RDS, running PostgreSQL.
Our database is EU-hosted.
Orion uses Redis.
Orion uses Kafka.
Orion used Jira until February 2025.
Orion has used Jira, and nobody misses it.
We use Jira's old ticket numbers in commit messages.
Kai owns billing.
Kai Tanaka is the owner of billing.
Maya owned billing for two years.
Maya was the billing owner before Kai.
Maya is the former owner of billing.
Maya owns billing alerts.
Maya no longer owns billing.
Nobody owns billing on weekends.
Who owns billing?
Maya thinks Priya owns billing, but she is wrong.
Birch manages the depot.
Alder was the depot manager in 2023.
Alder managed the depot from 2022 to 2024.
The depot manager is Birch, who replaced Alder.
The depot manager is away until Monday.
The depot manager is Swedish.
Cedar will be the depot manager next year.
Cedar is the deputy manager of the depot.
The depot stocks nails.
Soren works at Acme.
Soren has worked at Acme for three years.
Soren has been at Acme since 2023.
Soren has been with Acme for over two years.
Soren worked at Initech for four years.
Soren has worked at Initech and Acme.
Soren doesn't work at Initech.
Soren doesn't work at Acme on Fridays.
Soren works at Acme for two days a week.
Soren lives in Oslo.
Soren lives in Norway.
Soren used to live in Bergen.
Soren lived in Bergen in 2019.
Soren's sister lives in Bergen.
A friend of Soren lives in Bergen.
Soren has lived in Oslo since March 2023.
Soren reports to Priya.
Priya is the CTO.
Soren is an engineer.
Priya has been the CTO for almost five years.
In 2024, Alder is the depot manager and Maya owns billing.
"""

CONTRADICTING = """\
Our auth provider is Auth0.
We use Auth0 as our auth provider.
Orion still uses Auth0.
The auth provider for orion is Okta.
Clerk is not our auth provider.
In May 2026 orion's auth provider was Auth0.
Our database is MySQL.
We use Jira.
Orion doesn't use Redis.
Maya owns billing.
Priya is the owner of billing.
Billing is owned by Maya.
Ask Maya, who looks after billing.
Alder is the depot manager.
Cedar manages the depot.
The depot manager in 2023 was Birch.
Soren works at Initech.
Soren is still employed by Initech.
Soren has worked at Acme for ten years.
Soren has been here 8 years.
Soren has been at Acme since 2019.
Soren worked at Initech for one year.
Soren lives in Bergen.
Soren's home is in Bergen.
Soren reports to Maya.
Soren is the CTO.
"""
