"""PySide6 objects behind PythonQt's rules.

A property is a value and never a method, unknown attributes and keyword arguments are refused,
and a handler must take no arguments, which is the one form that works alike in both.
"""

import functools
import inspect
import types
from enum import Enum

import shiboken6
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

# Only classes that PythonQt wraps, in Qt 5.15 as in Qt 6. Check before adding one.
CLASSES = (
    *("Qt", "QColor", "QDesktopServices", "QFile", "QFileDialog", "QHeaderView", "QIcon", "QLabel"),
    *("QMessageBox", "QPixmap", "QPushButton", "QSettings", "QTableWidgetItem", "QTimer", "QUrl"),
    *("QInputDialog", "QVBoxLayout"),
)


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(wrap(item) for item in value)
    if isinstance(value, QtCore.SignalInstance):
        return Signal(value)
    if isinstance(value, shiboken6.Shiboken.Object):
        return Wrapped(value)
    return value


def unwrap(value):
    if isinstance(value, list | tuple):
        return [unwrap(item) for item in value]
    return object.__getattribute__(value, "_target") if isinstance(value, Wrapped) else value


def _member(value):
    if isinstance(value, QtCore.SignalInstance | Enum) or not callable(value):
        return wrap(value)

    def call(*arguments, **keywords):
        if keywords:
            raise ValueError(f"PythonQt takes no keyword arguments: {', '.join(keywords)}")
        return wrap(value(*unwrap(arguments)))

    return call


def _property(target, name):
    """The Qt property of this name, if there is one."""
    if not isinstance(target, QtCore.QObject):
        return None
    index = target.metaObject().indexOfProperty("objectName" if name == "name" else name)
    return target.metaObject().property(index) if index >= 0 else None


class Wrapped:
    """A Qt object or class."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        if found := _property(self._target, name):
            return wrap(self._target.property(found.name()))
        if name.startswith("_") or name == "connect":
            raise AttributeError(name)
        return _member(getattr(self._target, "exec" if name == "exec_" else name))

    def __setattr__(self, name, value):
        found = _property(self._target, name)
        if not (found and found.isWritable()):
            raise AttributeError(f"{type(self._target).__name__} has no writable {name!r}")
        self._target.setProperty(found.name(), unwrap(value))

    def setProperty(self, name, value):
        """Stricter than Qt, which would take a misspelt name for a new dynamic property."""
        setattr(self, name, value)

    def __call__(self, *arguments, **keywords):
        return _member(self._target)(*arguments, **keywords)

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)


class Signal:
    def __init__(self, signal):
        self._signal = signal

    def __call__(self, *arguments):
        """PythonQt has no `emit`: calling a signal sends it."""
        self._signal.emit(*arguments)

    def connect(self, handler):
        if isinstance(handler, functools.partial):
            raise TypeError("PythonQt cannot count the parameters of a partial")
        if inspect.signature(handler).parameters:
            raise TypeError("PythonQt and PySide6 fill a handler's parameters differently")
        self._signal.connect(lambda *_: handler())


def qt_module(loader):
    module = types.ModuleType("qt")
    for name in CLASSES:
        home = next(home for home in (QtCore, QtGui, QtWidgets) if hasattr(home, name))
        setattr(module, name, Wrapped(getattr(home, name)))
    module.QUiLoader = Wrapped(loader)
    return module


class Loader(QtUiTools.QUiLoader):
    """Builds Slicer's and CTK's widgets from their stand-ins."""

    def __init__(self, stand_ins):
        super().__init__()
        for stand_in in stand_ins:
            self.registerCustomWidget(stand_in)
