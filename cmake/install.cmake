# `cmake --install`: the command, the libraries with all that they load, the public headers and a CMake package.
# The prefix needs nothing of the checkout, and can be moved.

set(CMAKE_INSTALL_BINDIR bin)
set(CMAKE_INSTALL_LIBDIR lib)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

option(BERGY_INSTALL_DEPENDENCIES "Copy Arrow, DuckDB and the rest into the prefix" ON)

# libbergy.so finds the modules beside itself.
get_target_property(modules bergy_modules MANUALLY_ADDED_DEPENDENCIES)
set(private_dir lib/bergy)
set(package_dir lib/cmake/bergy)
# The same search paths serve the build and the prefix. To leave room for others, CMake would pad those of the build with
# empty entries, which the loader takes for the working folder.
set(search "$ORIGIN/../lib:$ORIGIN/../lib/bergy")
set_target_properties(bergy libbergy ${modules} PROPERTIES
  INSTALL_RPATH ${search} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(libbergy PROPERTIES EXPORT_NAME bergy)
target_compile_features(libbergy INTERFACE cxx_std_20)

install(TARGETS bergy ${modules} RUNTIME_DEPENDENCY_SET loaded COMPONENT bergy_runtime)
install(TARGETS libbergy EXPORT bergy RUNTIME_DEPENDENCY_SET loaded COMPONENT bergy_runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(BERGY_INSTALL_DEPENDENCIES)
  install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()" COMPONENT bergy_runtime)
  install(RUNTIME_DEPENDENCY_SET loaded DESTINATION ${private_dir} COMPONENT bergy_runtime
          PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util)\\.so.*)$"  # glibc is the system's
          POST_EXCLUDE_REGEXES "^/(usr/)?lib")
  # The compiler has added its own folder to the search.
  list(TRANSFORM modules REPLACE "(.+)" "lib/\\1.so" OUTPUT_VARIABLE files)
  foreach(file IN LISTS files ITEMS bin/bergy lib/libbergy.so)
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\" NEW_RPATH [[${search}]])"
            COMPONENT bergy_runtime)
  endforeach()
  foreach(name IN LISTS lean_names)
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${private_dir}/${name}\" NEW_RPATH [[$ORIGIN]])"
            COMPONENT bergy_runtime)
  endforeach()
endif()

set(completion src/cli/completion/bergy)
install(FILES ${completion}.bash RENAME bergy DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        COMPONENT bergy_runtime)
install(FILES ${completion}.zsh RENAME _bergy DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
        COMPONENT bergy_runtime)
install(FILES ${completion}.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT bergy_runtime)
install(FILES LICENSE TYPE DOC COMPONENT bergy_runtime)

install(DIRECTORY include/bergy TYPE INCLUDE COMPONENT bergy_development)
install(EXPORT bergy NAMESPACE bergy:: FILE bergyTargets.cmake DESTINATION ${package_dir} COMPONENT bergy_development)
configure_package_config_file(cmake/bergyConfig.cmake.in bergyConfig.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS private_dir)
write_basic_package_version_file(bergyConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/bergyConfig.cmake ${PROJECT_BINARY_DIR}/bergyConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT bergy_development)
