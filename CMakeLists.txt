cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(BrainTumorSeg)

# The catalogue needs public addresses. Give the repository's when configuring a release.
set(BrainTumorSeg_REPOSITORY "https://example.org/BrainTumorSeg" CACHE STRING "The public repository")

set(EXTENSION_HOMEPAGE "${BrainTumorSeg_REPOSITORY}")
set(EXTENSION_CONTRIBUTORS "The BrainTumorSeg contributors")
set(EXTENSION_DESCRIPTION "Segments a glioma in raw MRI into whole tumour, tumour core and enhancing tumour, keeps the regions nested while they are corrected, and scores each edit. Research software, not a medical device.")
set(EXTENSION_ICONURL "${BrainTumorSeg_REPOSITORY}/raw/main/BrainTumorSeg/Resources/Icons/BrainTumorSeg.png")
set(EXTENSION_SCREENSHOTURLS "${BrainTumorSeg_REPOSITORY}/raw/main/docs/images/panel-result.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(BrainTumorSeg)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
