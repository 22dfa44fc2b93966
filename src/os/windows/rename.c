/* Putting one file in another's place, even while that is open or mapped. */
#include "os/windows/win32.h"

#include <aclapi.h>
#include <errno.h>
#include <wchar.h>

enum { ATTEMPTS = 7 }; /* with pauses that double from a millisecond */

/* As far as the file system has such lists, and they can be read. */
static void copy_access_list(const wchar_t *from, const wchar_t *to) {
    ACL *list;
    PSECURITY_DESCRIPTOR whole;
    if (GetNamedSecurityInfoW((wchar_t *)from, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &list,
                              NULL, &whole) != ERROR_SUCCESS)
        return;
    SECURITY_DESCRIPTOR_CONTROL control;
    DWORD revision;
    if (list && GetSecurityDescriptorControl(whole, &control, &revision)) {
        SECURITY_INFORMATION inheritance = control & SE_DACL_PROTECTED
                                               ? PROTECTED_DACL_SECURITY_INFORMATION
                                               : UNPROTECTED_DACL_SECURITY_INFORMATION;
        SetNamedSecurityInfoW((wchar_t *)to, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | inheritance, NULL,
                              NULL, list, NULL);
    }
    LocalFree(whole);
}

/* NTFS does this since Windows 10 1607. Whoever has the old file open goes on reading it. */
static bool replace_as_posix_does(const wchar_t *from, const wchar_t *to) {
    enum { RENAME_INFO_EX = 22, REPLACE_IF_EXISTS = 1, POSIX_SEMANTICS = 2 };
    /* FILE_RENAME_INFO, whose flags older headers lack. */
    struct {
        DWORD flags;
        HANDLE root;
        DWORD name_bytes;
        os_path_room name;
    } request = {.flags = REPLACE_IF_EXISTS | POSIX_SEMANTICS,
                 .name_bytes = (DWORD)(wcslen(to) * sizeof *to)};
    wmemcpy(request.name.text, to, wcslen(to));
    HANDLE file = win32_open(from, DELETE, 0);
    if (!file) return false;
    bool renamed =
        SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_INFO_EX, &request, sizeof request);
    CloseHandle(file);
    return renamed;
}

static bool replace(const wchar_t *from, const wchar_t *to) {
    return replace_as_posix_does(from, to) || win32_check(MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING));
}

/* A file in use that cannot be replaced can still be renamed, and marked to go with its last user. */
static bool replace_in_two_steps(const wchar_t *from, const wchar_t *to) {
    static const wchar_t SUFFIX[] = L".old";
    wchar_t aside[(sizeof(os_path_room) + sizeof SUFFIX) / sizeof *SUFFIX];
    size_t length = wcslen(from);
    wmemcpy(wmemcpy(aside, from, length) + length, SUFFIX, sizeof SUFFIX / sizeof *SUFFIX);
    DWORD attributes = GetFileAttributesW(to);
    if (!win32_check(attributes != INVALID_FILE_ATTRIBUTES)) return false;
    errno = EACCES;
    if (attributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)) return false;
    HANDLE old = win32_open(to, DELETE, 0); /* which its users may not allow */
    if (!old) return false;
    CloseHandle(old);
    if (!win32_check(MoveFileExW(to, aside, MOVEFILE_REPLACE_EXISTING))) return false;
    /* If another save has taken the name meanwhile, this one counts as having come just before it. */
    bool is_in_place = win32_check(MoveFileExW(from, to, 0));
    if (!is_in_place && (errno != EEXIST || !win32_check(DeleteFileW(from)))) {
        MoveFileExW(aside, to, 0);
        return false;
    }
    old = win32_open(aside, DELETE, FILE_FLAG_DELETE_ON_CLOSE);
    if (old) CloseHandle(old);
    return true;
}

bool os_rename(const char *from, const char *to) {
    os_path_room rooms[2];
    const wchar_t *source = win32_widen(from, &rooms[0]), *target = win32_widen(to, &rooms[1]);
    if (!source || !target) return false;
    copy_access_list(target, source);
    /* Virus scanners and indexers hold a new file for a moment. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (replace(source, target)) return true;
        if (errno != EACCES) return false;
        Sleep(1U << attempt);
    }
    /* Another save may be between its own two steps. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++)
        if (replace_in_two_steps(source, target) || replace(source, target)) return true;
    return false;
}
