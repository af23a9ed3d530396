"""Pictures of the panel and of the views, drawn by Qt and by Slicer's own displayable managers."""

import io

import numpy as np
import slicer
import vtk
from PIL import Image, ImageDraw, ImageFont
from PySide6 import QtCore, QtWidgets
from vtk.util import numpy_support

from slicer_host.application import slice_logics
from slicer_host.pythonqt import unwrap

PANEL_WIDTH_PX = 450
VIEW_WIDTH_PX = 330
BAR_PX = 20


def can_render():
    """Whether this system has an OpenGL that VTK can use without a display."""
    window = vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    return bool(window.SupportsOpenGL())


def panel_picture(parent, least_height_px=0):
    widget = unwrap(parent)
    widget.show()
    for _ in range(3):  # nested layouts settle one level at a time
        QtWidgets.QApplication.processEvents()
        needed_px = widget.layout().totalHeightForWidth(PANEL_WIDTH_PX)
        widget.resize(PANEL_WIDTH_PX, max(needed_px, least_height_px))
    buffer = QtCore.QBuffer()
    widget.grab().save(buffer, "PNG")
    return Image.open(io.BytesIO(buffer.data().data())).convert("RGB")


def window_picture(parent, height_px=760):
    """The panel beside the layout's views: slices in columns of two, then the 3D view."""
    layout = slicer.vtkMRMLLayoutLogic()
    layout.SetMRMLScene(slicer.mrmlScene)
    nodes = list(layout.GetViewNodes())
    panel = panel_picture(parent, height_px)
    for logic in slice_logics.values():
        logic.ResizeSliceNode(VIEW_WIDTH_PX, panel.height // 2 - BAR_PX)
    slices = [_labelled(slice_picture(n), n) for n in nodes if n.IsA("vtkMRMLSliceNode")]
    width, height = slices[0].size
    columns = (len(slices) + 1) // 2
    window = Image.new("RGB", (panel.width + (columns + 1) * width, panel.height), "#efefef")
    window.paste(panel)
    for index, picture in enumerate(slices):
        window.paste(picture, (panel.width + index // 2 * width, index % 2 * height))
    for node in (n for n in nodes if n.IsA("vtkMRMLViewNode")):
        picture = _labelled(_picture_3d(node, (width, 2 * height - BAR_PX)), node)
        window.paste(picture, (panel.width + columns * width, 0))
    layout.SetMRMLScene(None)
    return window


def slice_picture(node):
    mapper, actor, renderer = vtk.vtkImageMapper(), vtk.vtkActor2D(), vtk.vtkRenderer()
    if connection := slice_logics[node.GetLayoutName()].GetImageDataConnection():
        mapper.SetInputConnection(connection)
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        actor.SetMapper(mapper)
        renderer.AddViewProp(actor)
    manager = slicer.vtkMRMLSegmentationsDisplayableManager2D
    return _render(node, renderer, node.GetDimensions()[:2], manager)


def _picture_3d(node, size):
    renderer = vtk.vtkRenderer()
    renderer.SetBackground(node.GetBackgroundColor())
    renderer.SetBackground2(node.GetBackgroundColor2())
    renderer.SetGradientBackground(True)
    camera = slicer.mrmlScene.GetSingletonNode(node.GetLayoutName(), "vtkMRMLCameraNode")
    renderer.GetActiveCamera().DeepCopy(camera.GetCamera())
    return _render(node, renderer, size, slicer.vtkMRMLSegmentationsDisplayableManager3D)


def _render(node, renderer, size, kind):
    window = vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(*size)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)
    interactor.Initialize()
    group, manager = slicer.vtkMRMLDisplayableManagerGroup(), kind()
    manager.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    group.SetRenderer(renderer)
    group.AddDisplayableManager(manager)
    group.SetMRMLDisplayableNode(node)
    renderer.ResetCameraClippingRange()
    window.Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.ReadFrontBufferOff()
    grabber.ShouldRerenderOff()
    grabber.Update()
    pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
    picture = Image.fromarray(np.flipud(pixels.reshape(size[1], size[0], 3)).copy())
    group.SetMRMLDisplayableNode(None)
    window.Finalize()
    return picture


def _labelled(picture, node):
    colour = tuple(round(255 * part) for part in node.GetLayoutColor())
    framed = Image.new("RGB", (picture.width, picture.height + BAR_PX), colour)
    framed.paste(picture, (0, BAR_PX))
    ImageDraw.Draw(framed).text((6, 2), node.GetLayoutLabel(), "black", ImageFont.load_default(13))
    return framed
