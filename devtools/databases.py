"""A generated shop of three tables in a chain, and the faults that generators give a database."""

import numpy as np
import pandas as pd

LINKS = ["orders.user_id=users.user_id", "items.order_id=orders.order_id"]


def shop(seed, size=1500, first_key=None):
    """Draw so many users. The rich order more, and dearer things. A quarter order nothing."""
    random = np.random.default_rng(seed)
    first_key = 10**7 * (seed + 1) if first_key is None else first_key
    wealth = random.normal(size=size)
    users = pd.DataFrame(
        {
            "user_id": first_key + np.arange(size),
            "income": np.exp(10 + 0.5 * wealth).round(2),
            "age": random.normal(45, 12, size).round(1),
            "height": random.normal(170, 9, size).round(1),
            "plan": np.where(wealth + random.normal(size=size) > 1, "gold", "basic"),
        }
    )
    user = np.repeat(np.arange(size), random.poisson(np.exp(0.5 + 0.5 * wealth)))
    urge = wealth[user] + random.normal(0, 0.6, len(user))
    orders = pd.DataFrame(
        {
            "order_id": first_key + np.arange(len(user)),
            "user_id": users.user_id.to_numpy()[user],
            "postage": random.gamma(np.exp(1 + 0.4 * urge)).round(3),
            "distance": random.gamma(3, 40, len(user)).round(2),
            "channel": random.choice(["web", "app", "phone"], len(user), p=[0.5, 0.4, 0.1]),
        }
    )
    order = np.repeat(np.arange(len(orders)), 1 + random.poisson(1, len(orders)))
    items = pd.DataFrame(
        {
            "order_id": orders.order_id.to_numpy()[order],
            "price": np.exp(3 + 0.6 * urge[order] + random.normal(0, 0.4, len(order))).round(2),
            "weight": random.gamma(2, 300, len(order)).round(1),
            "volume": random.gamma(2, 2, len(order)).round(3),
        }
    )
    return {"users": users, "orders": orders, "items": items}


def widened(database, seed, columns=20):
    """Fill each table up to so many columns, with noisy functions of its first measurement."""
    random = np.random.default_rng(seed)
    found = {}
    for name, table in database.items():
        base = np.log1p(table.select_dtypes(float).iloc[:, 0].to_numpy())
        added = {}
        for j in range(columns - table.shape[1]):
            values = base + random.normal(0, 0.2 * (1 + j), len(table))
            is_label = j % 4 == 3
            added[f"x{j}"] = np.array(list("abcde"))[values.astype(int) % 5] if is_label else values
        found[name] = table.assign(**added)
    return found


def faults(real, fresh, parent, child, key):
    """Spoil one link of a fresh database in each way. Both tables call its column `key`."""
    random = np.random.default_rng(0)
    parents = fresh[parent]
    children = fresh[child]

    def renamed(keys):
        return keys + 5 * 10**8 if pd.api.types.is_numeric_dtype(keys) else "new" + keys

    is_orphan = random.random(len(children)) < 0.01
    orphans = children.assign(**{key: children[key].mask(is_orphan, renamed(children[key]))})
    twins = parents.head(10).assign(**{key: parents[key].tail(10).to_numpy()})
    with_children = children[key].unique()
    dealt = dict(zip(with_children, random.permutation(with_children), strict=True))
    return {
        "orphans": fresh | {child: orphans},
        "repeated keys": fresh | {parent: pd.concat([parents, twins], ignore_index=True)},
        "childless lost": {
            name: table[table[key].isin(with_children)] if key in table else table
            for name, table in fresh.items()
        },
        "wrong parents": fresh | {child: children.assign(**{key: children[key].map(dealt)})},
        "real families": {
            name: table.assign(**{key: renamed(table[key])}) if key in table else table
            for name, table in real.items()
        },
    }


def sdv_metadata(database, links):
    """Describe a database as SDV does. A link's parent has its key as the primary key."""
    sdtypes = {"i": "numerical", "f": "numerical", "b": "boolean", "M": "datetime"}
    tables = {
        name: {"columns": {c: {"sdtype": sdtypes.get(t[c].dtype.kind, "categorical")} for c in t}}
        for name, t in database.items()
    }
    relationships = []
    for link in links:
        (child, key), (parent, parent_key) = (side.split(".") for side in link.split("="))
        tables[child]["columns"][key] = {"sdtype": "id"}
        tables[parent]["columns"][parent_key] = {"sdtype": "id"}
        tables[parent]["primary_key"] = parent_key
        relationships.append(
            {
                "parent_table_name": parent,
                "parent_primary_key": parent_key,
                "child_table_name": child,
                "child_foreign_key": key,
            }
        )
    return {"tables": tables, "relationships": relationships}
