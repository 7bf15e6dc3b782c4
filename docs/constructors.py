"""Shows the estimators' signatures on the API page.

mkdocstrings reads the source, where a constructor is only made from the declared parameters.
"""

import inspect

import griffe


class Constructors(griffe.Extension):
    def on_class_members(self, *, cls, **context):
        if "__init__" in cls.members and cls.members["__init__"].is_attribute:
            signature = inspect.signature(griffe.dynamic_import(f"{cls.path}.__init__"))
            parameters = griffe.Parameters(*map(_parameter, signature.parameters.values()))
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def _parameter(live):
    default = None if live.default is live.empty else repr(live.default)
    return griffe.Parameter(
        live.name, kind=griffe.ParameterKind[live.kind.name.lower()], default=default
    )
