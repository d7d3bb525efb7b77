# Each kernels/FOLDER/NAME.pyx becomes the module huodist._kernels.FOLDER.NAME.
cmake_minimum_required(VERSION 3.21)
project(huodist LANGUAGES C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

option(SANITIZE "Check memory accesses and undefined behaviour at run time" OFF)

# Fused multiply-adds would make a share depend on the processor.
add_compile_options(-fno-strict-aliasing -fno-math-errno -ffp-contract=off)
add_compile_definitions(CYTHON_CLINE_IN_TRACEBACK=0)
if(SANITIZE)
  add_compile_options(-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# Cython finds a .pxd by its module's full name.
set(packages "${CMAKE_CURRENT_BINARY_DIR}/packages")
file(MAKE_DIRECTORY "${packages}/huodist")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${packages}/huodist/_kernels" SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS */*.pyx)

function(add_kernel folder name source)
  python_add_library(${name} MODULE WITH_SOABI ${source}.c)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/common")
  install(TARGETS ${name} DESTINATION huodist/_kernels/${folder})
endfunction()

foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH parent)
  cmake_path(GET parent FILENAME folder)
  # A kernel uses the headers of its own folder and the common ones.
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.pxd common/*.pxd)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -3 -I "${packages}" --module-name huodist._kernels.${folder}.${name}
            -X boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False
            "${source}" -o ${name}.c
    DEPENDS "${source}" ${headers}
    VERBATIM)
  add_kernel(${folder} ${name} ${name})
endforeach()

# The walk once more, for the processors that have AVX2. huodist/search/tasks.py picks at run time.
add_kernel(search walk_avx2 walk)
add_dependencies(walk_avx2 walk)
target_compile_options(walk PRIVATE -funroll-loops)
target_compile_options(walk_avx2 PRIVATE -funroll-loops)
target_compile_definitions(walk_avx2 PRIVATE PyInit_walk=PyInit_walk_avx2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(walk_avx2 PRIVATE -mavx2 -mbmi -mbmi2 -mpopcnt)
endif()
